"""The stages: each reads shards, calls components, and writes shards.

A shard's digest covers the components' code, but none here or in `pipeline.store`. So this code may
only move numbers about: a change to what is computed would leave stale results looking fresh.
"""
