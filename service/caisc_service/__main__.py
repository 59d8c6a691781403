"""Print the OpenAPI document: `python -m caisc_service > openapi/openapi.json`."""

import json

from caisc_service.app import create_app

if __name__ == "__main__":
    print(json.dumps(create_app(None).openapi(), indent=2))
