MODULES := spheres polymers
include ../host.mk
