"""The Celery worker. It supervises jobs; the engine runs them in processes of its own."""
