kiln_component(compose COLD USES kiln_graph)
