"""`python -m evaluation study`"""

from styleflow.cli.common import parse_arguments, require_extra

from .config import Generation, Instructions, Summary
lazy from .server import serve_study
lazy from .summary import summarize_study

StudyConfig = Instructions | Generation | Summary


def main(arguments: list[str]) -> None:
    config: StudyConfig = parse_arguments(StudyConfig, "evaluation study", arguments)  # type: ignore[arg-type]
    with require_extra("evaluation"):
        if isinstance(config, Summary):
            print(summarize_study(config))
        else:
            serve_study(config)
