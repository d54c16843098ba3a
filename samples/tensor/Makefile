MODULES := elementwise filters geometry
DEFINES := -D T=u8
include ../host.mk
