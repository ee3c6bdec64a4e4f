"""`python -m evaluation speed`"""

import importlib
import tempfile
from pathlib import Path

from styleflow.cli.common import parse_arguments, require_extra
from styleflow.storage.outputs import check_outputs

from .config import SpeedConfig


def main(arguments: list[str]) -> None:
    config = parse_arguments(SpeedConfig, "evaluation speed", arguments)
    config.validate_flags()
    with require_extra("evaluation"):
        import torch._dynamo  # slow to import

        from .report import OUTPUT_KIND, format_markdown, list_report_files, save_report

        check_outputs(list_report_files(config.output), OUTPUT_KIND, (), config.overwrite)
        timings = []
        for name in config.suites:
            module_name = "nodes" if name == "host" else name
            suite = importlib.import_module(f".suites.{module_name}", __package__)
            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temp_directory,
                # Beyond the default limit, a compiled baseline would fall back to eager execution.
                torch._dynamo.config.patch(recompile_limit=64),
            ):
                for timing in suite.run_suite(config, Path(temp_directory)):
                    timings.append(timing)
                    save_report(timings, config.output)  # an interrupted run keeps its results
    print(format_markdown(timings))
