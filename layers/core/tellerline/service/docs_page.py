"""Rendering of an OpenAPI document as one HTML page, with no scripts or external resources."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

Json = dict[str, Any]
DOCS_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
_STYLE = """
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 system-ui, sans-serif }
h2 { margin-top: 2.5rem } h2, h3, td:first-child { font-family: ui-monospace, monospace }
table { width: 100%; margin: 1rem 0; border-collapse: collapse } a { color: #1d5fd1 }
caption { font-weight: 600; text-align: left }
td { padding: .3rem 1rem .3rem 0; border-top: 1px solid #dde2ea; vertical-align: top }
td:first-child { width: 13rem }
"""


def _get_referenced_name(schema: Json) -> str:
    return str(schema["$ref"]).rpartition("/")[2]


def _render_type(schema: Json) -> str:
    if "$ref" in schema:
        return '<a href="#{0}">{0}</a>'.format(escape(_get_referenced_name(schema)))
    if "anyOf" in schema:
        return " or ".join(map(_render_type, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_render_type(schema['items'])}"
    if "enum" in schema:
        return escape(", ".join(map(str, schema["enum"])))
    is_file = schema.get("contentMediaType") == "application/octet-stream"
    return "file" if is_file else escape(schema.get("format") or schema.get("type", "any"))


def _render_table(caption: str, rows: Iterable[tuple[str, Json, str]]) -> str:
    """Return an HTML table of `rows`, each of which is a name, a JSON schema and a description."""
    rows_html = "".join(
        f"<tr><td>{escape(name)}<td>{_render_type(schema)}<td>{escape(description)}"
        for name, schema, description in rows
    )
    return f"<table><caption>{caption}</caption>{rows_html}</table>" if rows_html else ""


def _render_fields(caption: str, schema: Json) -> str:
    fields = schema.get("properties", {}).items()
    return _render_table(
        caption,
        (
            (name, field_schema, field_schema.get("description", ""))
            for name, field_schema in fields
        ),
    )


def _get_content_schema(body: Json) -> Json:
    return dict(next(iter(body["content"].values()))["schema"])


def _render_operation(route: str, operation: Json, schemas: Json) -> Iterator[str]:
    yield f"<h2>{escape(route)}</h2><p>{escape(operation['description'])}"
    parameters = operation.get("parameters", [])
    yield _render_table(
        "Parameters",
        (
            (
                parameter["name"],
                parameter["schema"],
                f"In the {parameter['in']}. {parameter['description']}",
            )
            for parameter in parameters
        ),
    )
    if body := operation.get("requestBody"):
        form_schema = schemas[_get_referenced_name(_get_content_schema(body))]
        yield _render_fields(
            f"Form ({', '.join(form_schema['required'])} is required)", form_schema
        )
    responses = operation["responses"].items()
    yield _render_table(
        "Responses",
        (
            (status_code, _get_content_schema(response), response["description"])
            for status_code, response in responses
        ),
    )


def render_docs_page(document: Json) -> str:
    title, schemas = escape(document["info"]["title"]), document["components"]["schemas"]
    html_fragments = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title} API</title>',
        f"<style>{_STYLE}</style><h1>{title} API</h1><p>{escape(document['info']['description'])}",
        "<p>The OpenAPI document is at <code>/openapi.json</code>.",
    ]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            html_fragments += _render_operation(f"{method.upper()} {path}", operation, schemas)
    html_fragments.append("<h2>Schemas</h2>")
    for name, schema in schemas.items():
        html_fragments.append(f'<h3 id="{escape(name)}">{escape(name)}</h3>')
        html_fragments.append(_render_fields("", schema) or f"<p>{_render_type(schema)}")
    return "\n".join(html_fragments)
