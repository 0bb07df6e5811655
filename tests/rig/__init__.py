"""The test rig: it runs private servers and `freshet` itself on loopback.

The tests, the demo and the benchmark all use it.
"""
