"""The results of a run, as JSON and as one HTML file that needs no other."""

import json
import platform
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2

from floodward import home
from floodward.learn.reproduce import experiments as named
from floodward.learn.reproduce.claims import PUBLISHED, PUBLISHED_RMSE_GAINS, judge
from floodward.learn.reproduce.plan import Plan
from floodward.learn.reproduce.sections import sections
from floodward.learn.reproduce.trials import ROC_RATES, Results

FORMAT_VERSION = 1
_LIBRARIES = ("floodward", "numpy", "scikit-learn", "pymoo")


def describe(results: Results, plan: Plan, seconds: float) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "seed": plan.seed,
        "quick": plan.most_records is not None,
        "seconds": round(seconds, 1),
        "software": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _LIBRARIES},
        },
        "scored_on_kddtest": list(results.get(named.UNSEEN, ())),
        "published": {**PUBLISHED, named.FIREFLY: {"rmse_below_pso_fln": PUBLISHED_RMSE_GAINS}},
        "claims": [claim._asdict() for claim in judge(results)],
        "roc_false_alarms": ROC_RATES.tolist(),
        "experiments": results,
    }


def write_report(run: dict[str, Any], page: Path, figures: Path) -> None:
    figures.write_text(json.dumps(run, allow_nan=False), encoding="utf-8")
    home.give_to_caller(figures)
    source = (resources.files(__package__) / "report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page.write_text(template.render(run=run, sections=list(sections(run["experiments"]))), encoding="utf-8")
    home.give_to_caller(page)
