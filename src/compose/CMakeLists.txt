kiln_component(compose USES kiln_graph)
