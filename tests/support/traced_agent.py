"""An agent on Pydantic AI, traced by OpenTelemetry's SDK. Run it with a model's URL and the file to write."""

import sys
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from openai import AsyncOpenAI
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Finding(BaseModel):
    answer: str


def run_sql(sql: str) -> list[dict[str, str]]:
    if "sales" not in sql:
        raise ModelRetry("no such table")
    return [{"region": "EMEA"}]


def main(url, file):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, api_key="none")))
    analyst, reviewer = Agent(model, name="analyst", tools=[run_sql]), Agent(model, name="reviewer")

    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    with tracer.start_as_current_span("request"):
        first = analyst.run_sync("Which region sold most?", output_type=Finding)
        reviewer.run_sync(f"Is this fit to send? {first.output.answer}")
    analyst.run_sync("Why?", message_history=first.all_messages())

    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider, include_content=False))
    with tracer.start_as_current_span("request", attributes={"evalrunner.case": "private"}):
        analyst.run_sync("Who bought most?")

    lines = (MessageToJson(encode_spans([span]), indent=None) for span in exporter.get_finished_spans())
    Path(file).write_text("\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
