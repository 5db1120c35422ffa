"""The routes for a teacher. Each change is a form, is saved before it is answered, and leads to a page."""
