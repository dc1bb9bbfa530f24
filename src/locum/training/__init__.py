"""What techniques are written against, and what is done around every one of them."""

from locum.data.runs import Runs
from locum.inputs import Input
from locum.training.job import Job
from locum.training.pipeline import train
from locum.training.scaling import Column, Sample, Scaling, Transform
from locum.training.tasks import run_tasks
from locum.training.technique import Fit, Request, Strategy, Technique, Trainer

__all__ = [
    "Column",
    "Fit",
    "Input",
    "Job",
    "Request",
    "Runs",
    "Sample",
    "Scaling",
    "Strategy",
    "Technique",
    "Trainer",
    "Transform",
    "run_tasks",
    "train",
]
