"""The page at `/docs`: Swagger UI, from files that the service holds itself."""

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

STATIC_URL = "/static-offline-docs"

router = APIRouter()

# Swagger UI's Reset forgets the chosen files but goes on showing them, and choosing the same file
# again then does nothing.
_CLEAR_FILES = b"""<script>
addEventListener("click", ({target}) => target.closest(".reset")?.closest(".opblock")
  .querySelectorAll("input[type=file]").forEach(input => input.value = ""), true);
</script></body>"""


@router.get("/docs", include_in_schema=False)
async def get_docs(request: Request) -> HTMLResponse:
    page = get_swagger_ui_html(
        openapi_url=request.app.openapi_url,
        title=request.app.title,
        swagger_js_url=f"{STATIC_URL}/swagger-ui-bundle.js",
        swagger_css_url=f"{STATIC_URL}/swagger-ui.css",
        swagger_favicon_url=f"{STATIC_URL}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
    return HTMLResponse(bytes(page.body).replace(b"</body>", _CLEAR_FILES))
