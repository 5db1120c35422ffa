"""Whether marks are earned: what tricks gain, and what honest essays lose."""
