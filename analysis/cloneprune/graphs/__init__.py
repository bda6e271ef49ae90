"""Graph analyses. A graph is a list of successor lists; node 0 is the entry."""

type Graph = list[list[int]]
