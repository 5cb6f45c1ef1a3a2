kiln_component(peak PRIVATE kiln_execute kiln_kernels Threads::Threads)
