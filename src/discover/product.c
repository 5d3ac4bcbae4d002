#include "discover/product.h"

#include <string.h>

const struct product *const PRODUCTS[] = {&PRODUCT_CONSUL,  &PRODUCT_ETCD,  &PRODUCT_NOMAD,
                                          &PRODUCT_OPENBAO, &PRODUCT_VAULT, NULL};

const char *product_program(const struct product *product)
{
    return product->program ? product->program : product->name;
}

bool product_has_roles(const struct product *product)
{
    return product && text_equal(product->user_option, "role-id");
}

bool product_is_kind_of(const struct product *product, const struct product *named)
{
    return product == named || (product && named && text_equal(product->backend, named->name));
}

const struct product *product_find(const char *name)
{
    for (size_t i = 0; name && PRODUCTS[i]; i++)
        if (text_equal_nocase(PRODUCTS[i]->name, name))
            return PRODUCTS[i];
    return NULL;
}

const struct product *product_guess(const char *name)
{
    char word[16] = "";
    if (name)
        text_copy_n(word, sizeof word, name, strcspn(name, "-_.:@0123456789"));
    return product_find(word);
}

const struct product *product_by_program(const char *name)
{
    for (size_t i = 0; PRODUCTS[i]; i++) {
        char start[16];
        size_t length = strlen(product_program(PRODUCTS[i]));
        text_copy(start, length + 1, name);
        if (!text_equal_nocase(start, product_program(PRODUCTS[i])))
            continue;
        const char *rest = name + length + strspn(name + length, "-_.v");
        if (!*rest || (*rest >= '0' && *rest <= '9') || text_equal_nocase(rest, "exe"))
            return PRODUCTS[i];
    }
    return NULL;
}
