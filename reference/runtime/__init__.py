"""What any controller needs, whatever its API: a client, informers, a work queue and a reconcile loop."""
