"""The study's SQLite database: anonymous sessions, the stimuli shown, and their ratings."""

from pathlib import Path

from styleflow.errors import StyleFlowError
from styleflow.storage.database import Database, has_tables

from .design import Stimulus, StudyDesign

_SCHEMA = """
CREATE TABLE study (kind TEXT);
CREATE TABLE sessions (session TEXT PRIMARY KEY, user_agent TEXT, screen TEXT);
CREATE TABLE shown (
    session TEXT, trial INTEGER, slot INTEGER,
    item TEXT, reference TEXT, method TEXT, level TEXT, content TEXT,
    PRIMARY KEY (session, trial, slot)
);
CREATE TABLE ratings (
    session TEXT, trial INTEGER, slot INTEGER, question TEXT, value REAL,
    PRIMARY KEY (session, trial, slot, question)
)
"""
_EXPORT_SELECT = "session, user_agent, screen, trial, slot, item, method, level, question, value"
EXPORT_COLUMNS = _EXPORT_SELECT.split(", ")
OUTPUT_KIND = "a study"


def is_study_file(path: Path) -> bool:
    return has_tables(path, "study", "sessions", "shown", "ratings")


class RatingsDatabase:
    def __init__(self, path: Path, kind: str | None = None) -> None:
        """Open or create a study of `kind`. If `kind` is None, open an existing study."""
        if kind is None and not is_study_file(path):  # opening it would add tables
            cause = "is not a study" if path.exists() else "does not exist"
            raise StyleFlowError(f"{path} {cause}. Pass the --output of a served study.")
        self._database = Database(path, _SCHEMA, format_version=1)
        if kind:
            query = "INSERT INTO study SELECT ? WHERE NOT EXISTS (SELECT * FROM study)"
            self._database.fetch_rows(query, kind)
        [[self.kind]] = self._database.fetch_rows("SELECT max(kind) FROM study")
        if self.kind is None or kind not in (None, self.kind):
            raise StyleFlowError(
                f"{path} is not this kind of study ({self.kind}). Pass another file."
            )

    def create_session(
        self, session: str, user_agent: str, screen: str, design: StudyDesign
    ) -> None:
        """Store a session and its trials. A repeated call, as from a double click, is a no-op."""
        with self._database.transaction() as connection:
            [session_count] = connection.execute("SELECT count(*) FROM sessions").fetchone()
            query = "INSERT OR IGNORE INTO sessions VALUES (?, ?, ?)"
            if connection.execute(query, (session, user_agent, screen)).rowcount:
                rows = (
                    (session, trial, slot, *stimulus)
                    for trial, stimuli in enumerate(design.sample_trials(session_count), 1)
                    for slot, stimulus in enumerate(stimuli, 1)
                )
                connection.executemany("INSERT INTO shown VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def get_stimuli(self, session: str, trial: int) -> list[Stimulus]:
        query = "SELECT * FROM shown WHERE session = ? AND trial = ? ORDER BY slot"
        return [Stimulus(*row[3:]) for row in self._database.fetch_rows(query, session, trial)]

    def get_next_trial(self, session: str) -> int:
        query = "SELECT coalesce(max(trial), 0) + 1 FROM ratings WHERE session = ?"
        return int(self._database.fetch_rows(query, session)[0][0])

    def add_ratings(self, session: str, trial: int, ratings: list[tuple[int, str, float]]) -> None:
        """Store (slot, question, value) rows. Existing ratings are never overwritten."""
        rows = ((session, trial, *rating) for rating in ratings)
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO ratings VALUES (?, ?, ?, ?, ?)", rows)

    def export_rows(self) -> list[dict[str, str | float]]:
        query = f"SELECT {_EXPORT_SELECT} FROM ratings NATURAL JOIN shown NATURAL JOIN sessions"
        rows = self._database.fetch_rows(query)
        return [dict(zip(EXPORT_COLUMNS, row, strict=True)) for row in rows]
