# Builds tree.c with each compiler at each level, in several copies.
programs := $(foreach cc,gcc clang,$(foreach level,O0 O1 O2 O3 Os,$(foreach copy,1 2 3 4,$(cc)-$(level)-$(copy))))

all: $(programs)

$(programs): tree.c
	$(word 1,$(subst -, ,$@)) -$(word 2,$(subst -, ,$@)) -g -pthread $< -o $@
