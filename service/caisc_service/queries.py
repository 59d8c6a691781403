"""The parameters that several calls take."""

from typing import Annotated

from fastapi import Depends, Header, Query

from caisc_jobs.validation import MOST_TAGS, checked_text

Limit = Annotated[int, Query(ge=1, le=1000, description="A page holds at most this many.")]
Cursor = Annotated[str, Query(pattern=r"^[0-9]{0,18}$", description="The last `next_cursor`.")]
IdempotencyKey = Annotated[
    str,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{0,255}$",
        description="Any text unique to this job. A retry with it returns the first job.",
    ),
]


async def _tags(
    tag: Annotated[
        list[str],
        Query(
            default_factory=list,
            max_length=MOST_TAGS,
            description="Only jobs with this tag; if it is repeated, with all of them.",
        ),
    ],
) -> list[str]:
    return [text for each in tag if (text := checked_text(each, "tag"))]


Tags = Annotated[list[str], Depends(_tags)]
