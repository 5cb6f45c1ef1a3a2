kiln_component(inputs USES kiln_support PRIVATE kiln_cli kiln_import_common kiln_media)
