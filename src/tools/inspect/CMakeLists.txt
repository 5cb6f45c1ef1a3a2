kiln_component(inspect USES kiln_model PRIVATE kiln_passes kiln_plan kiln_reference)
