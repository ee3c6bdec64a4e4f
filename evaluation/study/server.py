"""The study's web app. No URL, file name or header reveals which method generated an image."""

import io
import itertools
import re
import secrets
from pathlib import Path

import flask
import waitress
from flask.typing import ResponseReturnValue

from styleflow.data.dataset import load_pairs
from styleflow.data.discovery import find_tables
from styleflow.errors import StyleFlowError
from styleflow.html_pages import create_environment
from styleflow.images.io import load_image
from styleflow.images.preprocessing import WHITE, resize_and_pad
from styleflow.storage.outputs import check_outputs

from ..splits import select_splits
from .config import Generation, Instructions
from .design import QUESTIONS, TRIAL_COUNT, StudyDesign
from .ratings import OUTPUT_KIND, RatingsDatabase, is_study_file

_TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"
_DISPLAY_SIZE = (288, 384)
_SESSION_PATTERN = re.compile(r"[0-9a-f]{32}")


def serve_study(config: Instructions) -> None:
    data = load_pairs(config.data, config.selection)
    methods = config.methods if isinstance(config, Generation) else None
    inputs = [*config.data, *(methods or ()), *find_tables(config.data)]
    resumed = [config.output] if is_study_file(config.output) else []
    check_outputs([config.output], OUTPUT_KIND, [*inputs, *data.images], config.overwrite, resumed)
    design = StudyDesign(select_splits(data, config.split), methods)
    if config.overwrite and not resumed:
        config.output.unlink(missing_ok=True)
    app = create_app(design, RatingsDatabase(config.output, design.kind))
    host, port = config.host, config.port
    try:
        server = waitress.create_server(app, host=host, port=port, threads=8, connection_limit=400)
    except (OSError, ValueError) as error:
        message = f"Cannot listen on {host}:{port} ({error}). Pass another --port or --host."
        raise StyleFlowError(message) from None
    print(f"The study is at http://{host}:{server.effective_port}/. Press Ctrl-C to stop.")
    for note in design.notes:
        print(note)
    server.run()


def create_app(design: StudyDesign, database: RatingsDatabase) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 2**16
    template = create_environment(_TEMPLATE_DIRECTORY).get_template("study.html")
    questions, cookie_name = QUESTIONS[design.kind], f"styleflow-{design.kind}-session"

    def render_page(stage: str, **context: object) -> ResponseReturnValue:
        context |= {"kind": design.kind, "trial_count": TRIAL_COUNT, "questions": questions}
        return template.render(context, stage=stage), {"Cache-Control": "no-store"}

    @app.get("/")
    def show_consent() -> ResponseReturnValue:
        # The cookie makes Back, then Start, resume the session instead of adding a participant.
        session = flask.request.cookies.get(cookie_name, "")
        if not _SESSION_PATTERN.fullmatch(session):
            session = secrets.token_hex(16)
        response = flask.make_response(render_page("consent", session=session))
        response.set_cookie(cookie_name, session, httponly=True, samesite="Lax")
        return response

    @app.post("/next-participant")
    def clear_session_cookie() -> ResponseReturnValue:
        response = flask.redirect(flask.url_for("show_consent"), 303)
        response.delete_cookie(cookie_name)
        return response

    @app.post("/")
    def start_session() -> ResponseReturnValue:
        session, screen = flask.request.form["session"], flask.request.form.get("screen", "")
        if not _SESSION_PATTERN.fullmatch(session):
            flask.abort(400, "Open the first page again, and press Start.")
        screen = screen if re.fullmatch(r"\d{1,5}x\d{1,5}", screen) else ""
        database.create_session(session, flask.request.user_agent.string[:500], screen, design)
        return flask.redirect(flask.url_for("show_trial", session=session), 303)

    @app.get("/<session>/")
    def show_trial(session: str) -> ResponseReturnValue:
        trial = database.get_next_trial(session)
        if trial > TRIAL_COUNT:
            return render_page("thanks")
        stimuli = database.get_stimuli(session, trial) or flask.abort(404)
        return render_page("trial", trial=trial, stimuli=stimuli)

    @app.post("/<session>/")
    def submit_ratings(session: str) -> ResponseReturnValue:
        form, trial, ratings = flask.request.form, database.get_next_trial(session), []
        if form["trial"] == str(trial):  # otherwise a resubmission, which is ignored
            slots = range(1, len(database.get_stimuli(session, trial)) + 1)
            for slot, question in itertools.product(slots, questions):
                choice = form.get(f"{question.name}-{slot}", "")
                if choice not in question.choices:
                    flask.abort(400, "Go back, and answer every question.")
                ratings.append((slot, question.name, question.choices[choice]))
            database.add_ratings(session, trial, ratings)
        return flask.redirect(flask.url_for("show_trial", session=session), 303)

    @app.get("/<session>/<int(max=99):trial>-<int(max=9):slot>.png")
    def send_image(session: str, trial: int, slot: int) -> ResponseReturnValue:
        stimuli = database.get_stimuli(session, trial) or flask.abort(404)
        paths = [stimuli[0].reference]  # slot 0
        if design.kind == "generation":
            paths += [stimulus.content for stimulus in stimuli]
        if slot >= len(paths):
            flask.abort(404)
        # Re-encode uncompressed, so that all responses have the same size, chunks and length.
        image = resize_and_pad(load_image(paths[slot], 512), _DISPLAY_SIZE, WHITE)
        buffer = io.BytesIO()
        image.save(buffer, "PNG", compress_level=0)
        return flask.Response(buffer.getvalue(), mimetype="image/png")

    return app
