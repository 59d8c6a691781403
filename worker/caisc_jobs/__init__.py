"""What the API and the workers share: the job table, the jobs' files and the queue."""
