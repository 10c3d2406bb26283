"""Playing batches of games on threads, processes or a Dask cluster.

Workers return records and never see the store.
"""
