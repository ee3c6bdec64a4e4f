"""The paper's two human studies, as a small web app."""
