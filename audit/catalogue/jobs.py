"""Events about jobs. Their start and end are their calls'."""

from audit.catalogue import EventType

_RUN = ("action", "digest", "usage", "requests", "secrets", "error")
_SEEN = ("paths", "task_id", "state", "receipt", "message")

JOB_STARTED = EventType("job.started", "The provider confirmed its id for the job.", _RUN, _SEEN)
JOB_POLLED = EventType("job.polled", "The provider was asked how the job stands.", _RUN, _SEEN)
JOB_FINALIZING = EventType("job.finalizing", "A worker claimed the job's last step.", ("action",))
JOB_FINALIZED = EventType("job.finalized", "The job's last step ended.", _RUN, _SEEN)
JOB_ATTACHED = EventType(
    "job.attached", "A person gave the provider's id for a job whose outcome was unknown.", (), ("task_id", "note")
)
