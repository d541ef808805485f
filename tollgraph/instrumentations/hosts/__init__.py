"""Web servers, web frameworks and task queues, where each HTTP request or task is a visit."""
