"""Machinery for experiments: data layouts, resumable runs, tables, and ensemble search."""

from milsed.studies.arguments import forecast, open_study, paper_parser, run_script, study_parser
from milsed.studies.corpus import Corpus, open_corpus
from milsed.studies.study import Budget, Study
from milsed.studies.tables import write_table

__all__ = [
    "Budget",
    "Corpus",
    "Study",
    "forecast",
    "open_corpus",
    "open_study",
    "paper_parser",
    "run_script",
    "study_parser",
    "write_table",
]
