"""Selection of the local or stack processor for uploads to the desk and the service."""

from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.submissions import SubmissionProcessor


def create_processor(context: PipelineContext, stack_name: str | None) -> SubmissionProcessor:
    if stack_name:
        from tellerline.aws.submissions import StackProcessor

        return StackProcessor(context)
    return SubmissionProcessor(context)
