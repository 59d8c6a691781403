"""What a job that has succeeded offers: its result, its ARI report and its artifacts."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import ValidationError

from caisc_engine.artifacts import ARTIFACTS, RESULT_FILE, Artifact
from caisc_engine.results import Cell, Result
from caisc_engine.results.clustering import AriReport
from caisc_engine.scoring import score
from caisc_jobs.models import ArtifactInfo, ArtifactList, Labels, Resource
from caisc_jobs.validation import explain
from caisc_service.access import OwnJob, TheService
from caisc_service.body import batches
from caisc_service.openapi import request_body
from caisc_service.problems import Refusal, documented

router = APIRouter(
    prefix="/v1/jobs/{id}", tags=["results"], responses=documented(401, 404, 409, 422, 503)
)

_UNKNOWN_ARTIFACT = Artifact("Written by another version", "application/octet-stream")
_ANY_FILE = {"*/*": {"schema": {"type": "string", "format": "binary"}}}
# Should a browser show an artifact all the same, it gets no access to the API's origin.
_SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads"}


class _StoredAri(Resource):
    ari: AriReport | None


class _StoredCells(Resource):
    cells: list[Cell]


def _result_folder(service: TheService, job: OwnJob) -> Path:
    if not job.finished:
        raise Refusal(409, "job_not_finished", f"The job is {job.status}.", retry=True)
    if job.status != "succeeded" or job.lease is None:
        reason = f"failed: {job.error.detail}" if job.error else "was canceled."
        raise Refusal(409, f"job_{job.status}", f"The job {reason}")
    folder = service.store.files.attempt(job.id, job.lease)
    if not (folder / RESULT_FILE).exists():
        raise Refusal(404, "result_missing", "The job's files are gone from the data folder.")
    return folder


ResultFolder = Annotated[Path, Depends(_result_folder)]


@router.get("/result", response_model=Result, responses=documented(400, 416))
async def get_result(folder: ResultFolder) -> FileResponse:
    """The result: each cell's clone, each clone's events, warnings and provenance."""
    return FileResponse(folder / RESULT_FILE, media_type="application/json")


@router.get("/ari")
def get_ari(folder: ResultFolder) -> AriReport:
    """Agreement with the `labels` that the job was sent with."""
    report = _StoredAri.model_validate_json((folder / RESULT_FILE).read_bytes()).ari
    if report is None:
        raise Refusal(404, "no_labels", "The job had no labels. POST them to this path.")
    return report


@router.post(
    "/ari",
    responses=documented(400, 408, 413),
    openapi_extra=request_body("application/json", "Labels"),
)
async def score_job(request: Request, service: TheService, folder: ResultFolder) -> AriReport:
    """Agreement with labels sent now. The job and its stored report do not change."""
    settings = service.settings
    stream = batches(request, settings.max_labels_bytes, settings.upload_idle_seconds)
    body = b"".join([chunk async for batch in stream for chunk in batch])
    return await run_in_threadpool(_score, folder, body)


def _score(folder: Path, body: bytes) -> AriReport:
    try:
        labels = Labels.model_validate_json(body)
    except ValidationError as error:
        detail = f'Send {{"labels": {{"CELL": "GROUP", ...}}}}. {explain(error.errors())}'
        raise Refusal(422, "invalid_labels", detail) from None
    cells = _StoredCells.model_validate_json((folder / RESULT_FILE).read_bytes()).cells
    return score(cells, labels.known())


@router.get("/artifacts")
def list_artifacts(folder: ResultFolder) -> ArtifactList:
    """The files that the job wrote."""
    return ArtifactList(artifacts=list(_artifacts(folder).values()))


@router.get(
    "/artifacts/{name}",
    response_class=FileResponse,
    responses={200: {"content": _ANY_FILE}, **documented(400, 416)},
)
def get_artifact(folder: ResultFolder, name: str) -> FileResponse:
    """Download one file. `Range` resumes a download."""
    artifacts = _artifacts(folder)
    if name not in artifacts:
        detail = f"The job wrote {', '.join(artifacts) or 'none'}. `params.artifacts` chooses them."
        raise Refusal(404, "artifact_not_found", detail)
    artifact = artifacts[name]
    return FileResponse(
        folder / artifact.name, headers=_SANDBOX, media_type=artifact.media_type, filename=name
    )


def _artifacts(folder: Path) -> dict[str, ArtifactInfo]:
    found = {}
    for path in sorted(folder.iterdir()):
        if path.name != RESULT_FILE:
            kind = ARTIFACTS.get(path.name, _UNKNOWN_ARTIFACT)
            found[path.name] = ArtifactInfo(
                name=path.name,
                description=kind.description,
                media_type=kind.media_type,
                size=path.stat().st_size,
            )
    return found
