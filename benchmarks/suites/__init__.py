"""One module for each `--suites` value, each with `run_suite(config, temp_directory)`."""
