import contextlib
import re
import subprocess
import urllib.parse
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from evaluation.__main__ import main
from evaluation.study.ratings import RatingsDatabase
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import build_command, to_argv, wait_until
from tests.support.synthetic_data import read_table

NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def launch_server(*arguments):
    command = build_command("evaluation", "study", *arguments, "--port", 0)
    options = {"cwd": REPOSITORY_ROOT, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **options) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0], process
        finally:
            process.kill()


def answer_trial(page):
    click_all = "inputs => inputs.forEach(input => input.click())"
    page.eval_on_selector_all("[value='3.5'], [value=yes]", click_all)
    page.click("button")


def complete_study(browser, url):
    """Answer all 8 trials. Return the HTTP responses and each trial's HTML."""
    page, responses, html_pages = browser.new_page(), [], []
    page.on("response", lambda response: responses.append(response))
    page.goto(url)
    page.click("button")
    for trial in range(1, 9):
        page.wait_for_selector(f"h1:text('{trial} of 8')")
        page.reload()
        html_pages.append(page.content())
        answer_trial(page)
    page.wait_for_selector("text=Thank you")
    return responses, html_pages


def test_chromium_completes_the_instruction_study(browser, benchmark_directory, directory, capsys):
    with launch_server("instructions", benchmark_directory, "-o", directory / "study.db") as (
        url,
        _,
    ):
        complete_study(browser, url)
    main(to_argv("study", "summary", directory / "study.db", "-o", directory / "ratings.csv"))
    assert "high (8 rated): quality 3.50 ± 0.00, grounding 100.0%" in capsys.readouterr().out
    rows = read_table(directory / "ratings.csv")
    assert len(rows) == 8 * 3 * 2
    assert re.fullmatch(r"\d+x\d+", rows[0]["screen"])


def test_back_then_start_resumes_the_same_participant(browser, benchmark_directory, directory):
    path = directory / "study.db"
    with launch_server("instructions", benchmark_directory, "-o", path) as (url, _):
        page = browser.new_page()
        page.goto(url)
        page.click("button")
        page.wait_for_selector("h1:text('1 of 8')")
        answer_trial(page)
        page.wait_for_selector("h1:text('2 of 8')")
        page.go_back()
        page.go_back()
        page.click("button:text('Start')")
        for trial in range(2, 9):
            page.wait_for_selector(f"h1:text('{trial} of 8')")
            answer_trial(page)
        page.click("text=Begin for another participant")
        assert len({row["session"] for row in RatingsDatabase(path).export_rows()}) == 1
        page.click("button:text('Start')")
        page.wait_for_selector("h1:text('1 of 8')")
        answer_trial(page)
        page.wait_for_selector("h1:text('2 of 8')")
    assert len({row["session"] for row in RatingsDatabase(path).export_rows()}) == 2


def test_generation_study_is_blinded(browser, benchmark_directory, method_directories, directory):
    path = directory / "study.db"
    arguments = "generation", benchmark_directory, "-o", path, "--methods", *method_directories
    with launch_server(*arguments) as (url, _):
        responses, html_pages = complete_study(browser, url)
    metadata = [response.url + str(response.headers) for response in responses]
    assert not re.search("oracle|shifted|truth|prompt_", "".join(html_pages + metadata))
    images = [response for response in responses if response.url.endswith(".png")]
    assert len({image.headers["content-length"] for image in images}) == 1
    assert len(RatingsDatabase(path).export_rows()) == 8 * 3 * 3


def test_concurrent_ratings_persist_across_resubmissions_and_a_kill(
    benchmark_directory, method_directories, directory
):
    choices = {"quality": 0.5, "compatibility": 5, "fake": "no"}
    ratings = {f"{name}-{slot}": value for slot in (1, 2, 3) for name, value in choices.items()}
    path, acknowledged = directory / "study.db", set()

    def submit_forms(participant_index, url):
        session = f"{participant_index:032x}"
        posts = [(url, {"session": session})]
        posts += [(f"{url}{session}/", ratings | {"trial": trial}) for trial in range(1, 9)]
        for post_url, form in posts:
            for _ in range(2):
                body = urllib.parse.urlencode(form).encode()
                NO_PROXY_OPENER.open(post_url, body, timeout=60).close()
                acknowledged.add((session, form.get("trial")))

    arguments = "generation", benchmark_directory, "-o", path, "--methods", *method_directories
    with launch_server(*arguments) as (url, process), ThreadPoolExecutor(50) as pool:
        for index in range(50):
            pool.submit(submit_forms, index, url)
        wait_until(lambda: len(acknowledged) > 150)
        process.kill()
    stored = {(row["session"], row["trial"]) for row in RatingsDatabase(path).export_rows()}
    assert {(session, trial) for session, trial in acknowledged if trial} <= stored
    assert len(stored) < 400

    with launch_server(*arguments) as (url, _), ThreadPoolExecutor(50) as pool:
        list(pool.map(submit_forms, range(50), [url] * 50))
    rows = RatingsDatabase(path).export_rows()
    assert len(rows) == 50 * 8 * 9
    rating_counts = Counter(row["level"] for row in rows)
    assert sorted(count // 9 for count in rating_counts.values()) == [133, 133, 134]
    assert len({row["method"] for row in rows if row["slot"] == 1}) == 3
