"""The form with which Prefect's UI starts a deployment by hand."""

from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate

_FIRST = ("model", "data", "datasets", "methods", "method", "label", "metric", "folds", "out", "register")


def complete_form(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """Give each setting a field, the main ones first.

    The form draws nothing for a mapping with free keys. A setting with no type gets an editor for JSON.
    """
    deployment = client.read_deployment(deployment_id)
    schema, settings = deployment.parameter_openapi_schema or {}, deployment.parameters["settings"]
    for definition in schema["definitions"].values():
        fields = definition.get("properties", {})
        for position, name in enumerate(dict.fromkeys([*(name for name in _FIRST if name in fields), *fields])):
            field = fields[name] = _without_none(fields[name]) | {"position": position}
            if field.get("type") == "object" and "properties" not in field:
                del field["type"]
                field.pop("additionalProperties", None)  # the form would refuse a shorthand that the settings take
        methods = settings.get("methods") or {}
        if "methods" in fields and all(params in ({}, [{}]) for params in methods.values()):
            about = "Their names, such as whitened or svm. To give parameters, use the tab JSON."
            fields["methods"] |= {"type": "array", "items": {"type": "string"}, "description": about}
            settings.update({"methods": list(methods)} if methods else {})
    # The form checks what it sends against the schema, in which an empty setting is one that is left out.
    defaulted = {
        name
        for definition in schema["definitions"].values()
        for name, field in definition.get("properties", {}).items()
        if "default" in field
    }
    for given in (settings, *settings.get("datasets", ())):
        for name in [name for name, value in given.items() if value is None and name not in defaulted]:
            del given[name]
    update = DeploymentUpdate(parameter_openapi_schema=schema, parameters=deployment.parameters)
    client.update_deployment(deployment_id, update)


def _without_none(field: dict[str, Any]) -> dict[str, Any]:
    """An optional setting is an empty field, rather than a tab that says None."""
    kinds = [kind for kind in field.get("anyOf", ()) if kind.get("type") != "null"]
    if len(kinds) != 1:
        return field
    return kinds[0] | {key: value for key, value in field.items() if key != "anyOf" and value is not None}
