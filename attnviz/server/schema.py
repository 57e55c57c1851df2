"""Prints the JSON Schema of what the browser sends and receives. `make types` compiles it."""

import json
from typing import TypedDict

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DataclassSchema

from attnviz.plotting.block_types import PanelReply
from attnviz.plotting.standalone_html import StandalonePayload
from attnviz.server.decode_route import DecodeReply, DecodeRequest
from attnviz.server.lessons import Lesson
from attnviz.server.panels.context import PanelRequest
from attnviz.server.progress import JobProgress
from attnviz.server.routes import ExportRequest, NameRequest, SelectionRequest
from attnviz.trace.types import Request


class Payloads(TypedDict):
    requests: DecodeRequest | PanelRequest | SelectionRequest | ExportRequest | NameRequest
    replies: DecodeReply | PanelReply | Lesson | JobProgress
    standalone: StandalonePayload


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # each title would become a type alias

    def dataclass_schema(self, schema: DataclassSchema) -> JsonSchemaValue:
        """The browser sends a `Request` back as it received it, so no field is ever absent."""
        result = super().dataclass_schema(schema)
        if schema["cls"] is Request:
            result["required"] = list(result["properties"])
        return result


if __name__ == "__main__":
    print(json.dumps(TypeAdapter(Payloads).json_schema(schema_generator=_SchemaGenerator)))
