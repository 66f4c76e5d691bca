"""`monitord demo`: a real service with real faults, under the real daemon."""
