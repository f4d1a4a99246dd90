"""Execution of studies: list the required runs, train the missing ones, and write the reports."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gigr.errors import GigrError
from gigr.experiments.report import build_study_report
from gigr.experiments.rule_coverage import build_coverage_report, measure_coverage
from gigr.experiments.runs import ExperimentConfig, Run, Variant
from gigr.experiments.studies import STUDIES
from gigr.experiments.study_results import compute_study_results
from gigr.reports.report import Report, is_html_report
from gigr.text.atomic_write import atomic_write

log = logging.getLogger(__name__)


def run_studies(
    names: Sequence[str], config: ExperimentConfig, overwrite: bool, device: str, kernel: str
) -> Iterator[Report]:
    """Run the studies `names` under `config`, and yield each report as soon as it is written.

    Training uses `device` and `kernel`. Finished runs are reused unless `overwrite` is set.
    """
    output_directory = config.output_directory
    for name in names:
        paths = [output_directory / f"{name}{suffix}" for suffix in (".html", ".json")]
        existing_paths = [path for path in paths if path.exists()]
        if existing_paths and not is_html_report(paths[0]):
            raise GigrError(
                f"{existing_paths[0]} exists and is not a study's report. Move it, or pass "
                "another --out."
            )
    variants_by_study = {
        name: config.build_variants(STUDIES[name]) for name in names if name != "coverage"
    }
    required_runs = _collect_runs(
        [variant for variants in variants_by_study.values() for variant in variants]
    )
    pending_runs = [run for run in required_runs if overwrite or not run.is_finished]
    log.info(
        "Runs: %d needed, %d finished, %d to train",
        len(required_runs),
        len(required_runs) - len(pending_runs),
        len(pending_runs),
    )
    corpus = config.folds[0]
    run_numbers = {run: run_number for run_number, run in enumerate(pending_runs, 1)}
    if "coverage" in names:
        coverages = measure_coverage(corpus, config.resolve_settings().scheme)
        title = f"{corpus.name}, fold 1 of {len(config.folds)}" if config.folds[1:] else corpus.name
        json_data = {"corpus": title, "schemes": list(map(asdict, coverages))}
        report = build_coverage_report(title, corpus, coverages)
        _write_report(output_directory / "coverage", json_data, report)
        yield report
    for name, variants in variants_by_study.items():
        for run, label in _collect_runs(variants).items():
            if run_number := run_numbers.pop(run, None):
                log.info("Run %d of %d, for %s: %s", run_number, len(pending_runs), name, label)
                run.train_model(device, kernel)
        results = compute_study_results(STUDIES[name], config, variants, device)
        report = build_study_report(name, corpus, results)
        _write_report(output_directory / name, asdict(results), report)
        yield report


def _collect_runs(variants: Sequence[Variant]) -> dict[Run, str]:
    """Return the distinct runs of `variants`, each mapped to its label in the log."""
    labels: dict[Run, str] = {}
    for variant in variants:
        for fold_runs in variant.runs:
            for fold_number, run in enumerate(fold_runs, 1):
                suffix = f", fold {fold_number}" if len(fold_runs) > 1 else ""
                labels.setdefault(run, f"{variant.name!r}, seed {run.settings.seed}{suffix}")
    return labels


def _write_report(stem: Path, json_data: dict[str, Any], report: Report) -> None:
    """Write `report` to `stem`.html and `json_data` to `stem`.json."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    contents = {
        ".html": report.render_html(),
        ".json": json.dumps(json_data, ensure_ascii=False, indent=2),
    }
    may_replace = is_html_report(stem.with_suffix(".html"))
    for suffix, text in contents.items():
        with atomic_write(stem.with_suffix(suffix), lambda _: may_replace) as file:
            file.write(text.encode())
    log.info("Wrote %s.html and %s.json", stem, stem)
