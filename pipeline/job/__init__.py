"""The Flink job: its graph, and starting it on an embedded Flink or a cluster."""
