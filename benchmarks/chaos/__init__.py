"""The fault test: mixed calls, approvals and jobs, while processes are killed and the broker and database restart."""
