#include "backend/etcd/agreement.h"

#define DOUBTS_MOST 2

/* Is its revision too low for one that has applied `index`? An entry adds at most one revision, and
 * a status reads the revision first, so that of `other` is from no later than its commit index. */
static bool is_short(const struct etcd_sample *sample, uint64_t index,
                     const struct etcd_sample *other)
{
    uint64_t slack = other->committed > index ? other->committed - index : 0;
    return other->revision > sample->revision && other->revision - sample->revision > slack;
}

/* One status is no proof: entries may be applied between the reading of the revision and that of
 * the index. But the revision does cover the index of the status before. */
static void compare(struct etcd_agreement *agreement, size_t member, size_t other)
{
    struct etcd_sample *sample = &agreement->members[member];
    if (sample->count > 1 && is_short(sample, sample->applied_before, &agreement->members[other]))
        sample->lacks[other] = true;
}

static bool is_in_doubt(const struct etcd_agreement *agreement, size_t member)
{
    const struct etcd_sample *sample = &agreement->members[member];
    for (size_t other = 0; other < VIEW_MEMBERS_MAX; other++)
        if (!sample->lacks[other] && is_short(sample, sample->applied, &agreement->members[other]))
            return sample->count > 0 && sample->doubts < DOUBTS_MOST;
    return false;
}

void etcd_agreement_note(struct etcd_agreement *agreement, size_t member,
                         const struct etcd_status *status)
{
    struct etcd_sample *sample = &agreement->members[member];
    sample->doubts += is_in_doubt(agreement, member);
    sample->count++;
    sample->applied_before = sample->applied;
    sample->revision = status->revision;
    sample->committed = status->committed;
    sample->applied = status->applied;
    for (size_t other = 0; other < VIEW_MEMBERS_MAX; other++) {
        compare(agreement, member, other);
        compare(agreement, other, member);
    }
}

static bool differ(const struct etcd_agreement *agreement, size_t a, size_t b)
{
    return agreement->members[a].lacks[b] || agreement->members[b].lacks[a];
}

static size_t count_differences(const struct etcd_agreement *agreement, size_t member)
{
    size_t count = 0;
    for (size_t other = 0; other < VIEW_MEMBERS_MAX; other++)
        count += differ(agreement, member, other);
    return count;
}

/* Of two that differ, the one at fault differs from more of the rest, or else has less. */
enum agreement etcd_agreement_of(const struct etcd_agreement *agreement, size_t member)
{
    if (is_in_doubt(agreement, member))
        return AGREEMENT_IN_DOUBT;
    size_t own = count_differences(agreement, member);
    for (size_t other = 0; other < VIEW_MEMBERS_MAX; other++) {
        if (!differ(agreement, member, other))
            continue;
        size_t theirs = count_differences(agreement, other);
        if (own > theirs || (own == theirs && agreement->members[member].lacks[other]))
            return AGREEMENT_BROKEN;
    }
    return AGREEMENT_HOLDS;
}
