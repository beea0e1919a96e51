"""What an edge event does to the graph."""

ADD, DELETE, SET_WEIGHT, REMOVE_NODE = range(4)
