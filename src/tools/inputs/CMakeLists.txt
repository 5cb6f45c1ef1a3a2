kiln_component(inputs USES kiln_model PRIVATE kiln_import_common kiln_media)
