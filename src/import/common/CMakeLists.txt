kiln_component(import_common COLD USES kiln_compose kiln_reference)
