/* The readers of Consul's and Nomad's replies. JSON is written here with ' for ". */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "backend/consul/consul.h"
#include "backend/nomad/nomad.h"

static struct error err;
static json_t *parsed;

/* Valid until the next call. */
static const json_t *json(const char *text)
{
    char copy[32768];
    assert_true(text_copy(copy, sizeof copy, text));
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_decref(parsed);
    parsed = reply_parse(copy, strlen(copy), &err);
    assert_non_null(parsed);
    return parsed;
}

static int forget_json(void **state)
{
    (void)state;
    json_decref(parsed);
    parsed = NULL;
    return 0;
}

static void assert_failed(bool succeeded, enum error_kind kind, const char *phrase)
{
    assert_false(succeeded);
    assert_int_equal(err.kind, kind);
    if (!strstr(err.text, phrase))
        fail_msg("no '%s' in: %s", phrase, err.text);
}

static void test_a_malformed_reply_is_not_quoted(void **state)
{
    (void)state;
    const char *reply = "{\"SecretID\": hunter2}";
    assert_failed(reply_parse(reply, strlen(reply), &err), ERR_REPLY, "malformed");
    assert_null(strstr(err.text, "hunter"));
    assert_failed(reply_parse(reply, 12, &err), ERR_REPLY, "cut short");
    assert_failed(reply_parse(NULL, 0, &err), ERR_REPLY, "malformed");
}

static void test_failures_are_told_apart_by_their_words(void **state)
{
    (void)state;
    static const struct {
        int status;
        enum error_kind kind;
        const char *body;
    } CASES[] = {
        {403, ERR_DENIED, "ACL not found"},
        {500, ERR_DENIED, "rpc error: code = PermissionDenied desc = Permission denied"},
        {500, ERR_DENIED, "rpc error: ACL token expired"},
        {500, ERR_UNAVAILABLE, "No cluster leader"},
        {500, ERR_UNAVAILABLE, "leadership lost while committing log"},
        {500, ERR_UNAVAILABLE, "Not ready to serve consistent reads"},
        {429, ERR_UNAVAILABLE, "rate limit exceeded"},
        {429, ERR_UNAVAILABLE, "Permission denied: slow down"},
        {409, ERR_UNAVAILABLE, "rate limit exceeded, try again later"},
        {502, ERR_UNAVAILABLE, "Bad Gateway"},
        {404, ERR_UNSUPPORTED, ""},
        {500, ERR_REPLY, "disk on fire"},
        {302, ERR_REPLY, ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_failed(reply_failure(CASES[i].status, CASES[i].body, &err), CASES[i].kind,
                      CASES[i].body);
    assert_failed(reply_failure(500, "a\033[2J\nb\n", &err), ERR_REPLY, "HTTP 500: a?[2J?b");
}

static void test_the_raft_config_names_voters_and_leader(void **state)
{
    (void)state;
    struct raft_config raft_config;
    assert_true(reply_read_raft_config(
        json("{'Servers':[{'ID':'a','Node':'n1','Address':'[::1]:8300','Voter':true,'Leader':true},"
             "{'ID':'b','Node':'(unknown)','Address':'10.0.0.2:8300','Voter':false}]}"),
        &raft_config, &err));
    assert_int_equal(raft_config.count, 2);
    assert_string_equal(raft_config.leader, "a");
    assert_true(raft_config.servers[0].voter);
    assert_false(raft_config.servers[1].voter);
    assert_string_equal(raft_config.servers[1].name, "");
    assert_ptr_equal(raft_config_find_host(&raft_config, "::1"), &raft_config.servers[0]);
    assert_null(raft_config_find_host(&raft_config, "10.0.0"));
}

static void test_a_raft_config_that_would_be_miscounted_is_rejected(void **state)
{
    (void)state;
    struct raft_config raft_config;
    assert_failed(reply_read_raft_config(json("{}"), &raft_config, &err), ERR_REPLY, "no list");
    assert_failed(reply_read_raft_config(json("{'Servers':[{'ID':'a'}]}"), &raft_config, &err),
                  ERR_REPLY, "who votes");
    assert_failed(reply_read_raft_config(json("{'Servers':[{'Voter':true}]}"), &raft_config, &err),
                  ERR_REPLY, "empty");
    assert_failed(reply_read_raft_config(
                      json("{'Servers':[{'ID':'a','Voter':true},{'ID':'a','Voter':true}]}"),
                      &raft_config, &err),
                  ERR_REPLY, "repeated");
    char many[4096] = "{'Servers':[";
    for (int i = 0; i <= VIEW_MEMBERS_MAX; i++)
        text_append(many, sizeof many, "%s{'ID':'%d','Voter':true}", i ? "," : "", i);
    text_append(many, sizeof many, "]}");
    assert_failed(reply_read_raft_config(json(many), &raft_config, &err), ERR_REPLY, "limit");
}

static void test_a_shared_host_identifies_nobody(void **state)
{
    (void)state;
    struct raft_config raft_config;
    assert_true(
        reply_read_addresses(json("['10.0.0.1:8300','10.0.0.1:8301']"), &raft_config, &err));
    assert_null(raft_config_find_host(&raft_config, "10.0.0.1"));
    assert_failed(reply_read_addresses(json("[1]"), &raft_config, &err), ERR_REPLY, "address");
}

static void test_health_gives_index_term_and_gossip(void **state)
{
    (void)state;
    struct health health;
    assert_true(reply_read_health(
        json("{'Servers':[{'ID':'a','SerfStatus':'alive','LastContact':'67.8ms','LastTerm':2,"
             "'LastIndex':9007199254740993,'Healthy':true},"
             "{'ID':'b','SerfStatus':'failed','LastContact':'-1ns','LastIndex':-4},"
             "{'ID':'c','LastContact':'2m3.5s'},{'ID':'d','LastContact':'nans'}]}"),
        &health, &err));
    assert_int_equal(health.servers[0].last_index, 9007199254740993U);
    assert_int_equal(health.servers[0].last_contact_ms, 67);
    assert_int_equal(health.servers[0].gossip, GOSSIP_ALIVE);
    assert_int_equal(health.servers[1].last_index, 0);
    assert_int_equal(health.servers[1].gossip, GOSSIP_FAILED);
    assert_int_equal(health.servers[2].last_contact_ms, 60000);
    assert_int_equal(health.servers[3].last_contact_ms, 60000);
    assert_true(reply_read_health(json("{'Healthy':false,'Servers':null}"), &health, &err));
    assert_int_equal(health.count, 0);
}

static void test_gossip_keeps_the_servers_of_our_region(void **state)
{
    (void)state;
    struct gossip gossip;
    assert_true(reply_read_gossip(
        json(
            "[{'Name':'c1','Status':1,'Tags':{'role':'node','dc':'x','id':'c'}},"
            "{'Name':'far','Status':1,'Tags':{'role':'consul','dc':'y','id':'f'}},"
            "{'Name':'old','Status':4,'Tags':{'role':'consul','dc':'x','id':'a'}},"
            "{'Name':'n1','Status':1,'Tags':{'role':'consul','dc':'x','id':'a','build':'1.8:f'}}]"),
        "dc", "x", &gossip, &err));
    assert_int_equal(gossip.count, 2);
    assert_int_equal(gossip.servers[0].status, GOSSIP_FAILED);
    assert_string_equal(gossip_find(&gossip, "a")->name, "n1");
    assert_string_equal(gossip_find(&gossip, "a")->version, "1.8");
}

#define RAFT(state)                                                                                \
    "'raft':{'state':'" state "','term':'7','latest_configuration':'[{Suffrage:Voter ID:a "        \
    "Address:10.0.0.1:8300} {Suffrage:Nonvoter ID:b Address:[fd00::2]:8300}]'}"
#define CONSUL_SELF(state, leader, debug)                                                          \
    "{'Config':{'NodeID':'a','NodeName':'n1','Server':true,'Datacenter':'dc1'},"                   \
    "'Member':{'Tags':{'expect':'3'}},'DebugConfig':{" debug "},"                                  \
    "'Stats':{'consul':{'leader_addr':'" leader "'}," RAFT(state) "}}"
#define NOMAD_SELF(config)                                                                         \
    "{'config':{'Server':{'Enabled':true},'Ports':{'HTTP':4646}," config "},"                      \
    "'member':{'Name':'n1.global','Tags':{'id':'a'}},'stats':{'nomad':{'leader_addr':''}," RAFT(   \
        "Leader") "}}"

static struct agent_self self;

static bool read_consul(const char *text)
{
    memset(&self, 0, sizeof self);
    return consul_read_self(json(text), &self, &err);
}

static bool read_nomad(const char *text)
{
    memset(&self, 0, sizeof self);
    return nomad_read_self(json(text), &self, &err);
}

static void test_a_server_leads_only_if_raft_says_so(void **state)
{
    (void)state;
    assert_true(read_consul(CONSUL_SELF("Leader", "", "")));
    assert_string_equal(self.raft_config.leader, "a");
    assert_int_equal(self.term, 7);
    assert_int_equal(self.expect, 3);
    assert_false(self.raft_config.servers[1].voter);
    assert_true(read_consul(CONSUL_SELF("Follower", "10.0.0.1:8300", "")));
    assert_string_equal(self.raft_config.leader, "");
    assert_true(read_consul(CONSUL_SELF("Follower", "[fd00::2]:8300", "")));
    assert_string_equal(self.raft_config.leader, "b");
}

static void test_leaving_signals_default_by_role(void **state)
{
    (void)state;
    assert_true(read_consul(CONSUL_SELF("Leader", "", "")));
    assert_false(self.identity.leaves_on_terminate || self.identity.leaves_on_interrupt);
    assert_true(
        read_consul(CONSUL_SELF("Leader", "", "'LeaveOnTerm':true,'SkipLeaveOnInt':false")));
    assert_true(self.identity.leaves_on_terminate && self.identity.leaves_on_interrupt);
    assert_true(read_consul("{'Config':{'NodeID':'a','NodeName':'c1','Server':false}}"));
    assert_true(self.identity.client && self.identity.leaves_on_terminate);
}

static void test_only_a_port_that_is_open_to_peers_is_noted(void **state)
{
    (void)state;
    assert_true(read_consul(CONSUL_SELF("Leader", "",
                                        "'HTTPAddrs':['unix:///run/c:1','tcp://"
                                        "127.0.0.1:8500'],'HTTPSAddrs':['tcp://[::]:8501']")));
    assert_int_equal(self.http_port, 0);
    assert_int_equal(self.https_port, 8501);
    assert_true(read_nomad(NOMAD_SELF("'Addresses':{'HTTP':'127.0.0.1'},'BindAddr':'0.0.0.0'")));
    assert_int_equal(self.http_port, 0);
    assert_true(read_nomad(NOMAD_SELF("'Addresses':{'HTTP':'127.0.0.1 10.0.0.1'}")));
    assert_int_equal(self.http_port, 4646);
    assert_true(read_nomad(NOMAD_SELF("'BindAddr':'0.0.0.0','TLSConfig':{'EnableHTTP':true}")));
    assert_int_equal(self.http_port, 0);
    assert_int_equal(self.https_port, 4646);
}

static void test_each_backend_knows_the_other(void **state)
{
    (void)state;
    assert_failed(read_consul(NOMAD_SELF("'Region':'x'")), ERR_USAGE, "--backend nomad");
    assert_failed(read_nomad(CONSUL_SELF("Leader", "", "")), ERR_USAGE, "--backend consul");
    assert_failed(read_consul("[]"), ERR_REPLY, "malformed");
    assert_failed(
        read_consul("{'Config':{'Server':true,'NodeID':'a','NodeName':'n1'},'Stats':{" RAFT(
            "Follower") "}}"),
        ERR_REPLY, "none on its leader");
    assert_failed(read_nomad("{'config':{'Server':{'Enabled':true}}}"), ERR_REPLY, "id");
}

static void test_a_slot_is_measured_whole_whatever_it_holds(void **state)
{
    (void)state;
    static struct stored_value slot;
    assert_true(consul_read_value(json("[{'ModifyIndex':5,'Value':'YQBiYw=='}]"), &slot, &err));
    assert_int_equal(slot.revision, 5);
    assert_int_equal(slot.size, 4);
    assert_memory_equal(slot.value, "a\0bc", 5);

    char large[32768] = "[{'ModifyIndex':5,'Value':'";
    for (int i = 0; i < 6000; i++)
        text_append(large, sizeof large, "eHh4");
    text_append(large, sizeof large, "'}]");
    memset(&slot, 0, sizeof slot);
    assert_true(consul_read_value(json(large), &slot, &err));
    assert_int_equal(slot.size, 18000);
    assert_int_equal(strlen(slot.value), BACKEND_VALUE_MAX - 1);

    assert_failed(consul_read_value(json("[{'ModifyIndex':5,'Value':'*&^%'}]"), &slot, &err),
                  ERR_REPLY, "malformed");
    assert_failed(consul_read_value(json("[]"), &slot, &err), ERR_REPLY, "no key");
    assert_true(nomad_read_value(json("{'ModifyIndex':6,'Items':{'other':'x'}}"), &slot, &err));
    assert_int_equal(slot.revision, 6);
    assert_int_equal(slot.size, 0);
}

static void test_nothing_that_a_user_can_store_makes_a_reply_unreadable(void **state)
{
    (void)state;
    static struct stored_value slot;
    assert_true(
        consul_read_value(json("[{'ModifyIndex':5,'Flags':18446744073709551615}]"), &slot, &err));
    assert_int_equal(slot.revision, 5);
    assert_true(
        nomad_read_value(json("{'ModifyIndex':6,'Items':{'slot':'a\\u0000b'}}"), &slot, &err));
    assert_int_equal(slot.size, 3);
    assert_memory_equal(slot.value, "a\0b", 4);
    assert_string_equal(reply_text(json("{'ID':'a\\u0000b'}"), "ID"), "");
}

static void test_a_transaction_that_fails_is_not_always_a_conflict(void **state)
{
    (void)state;
    uint64_t index = 0;
    assert_true(consul_read_txn(json("{'Results':[{'KV':{'ModifyIndex':18}}]}"), &index, &err));
    assert_int_equal(index, 18);
    assert_failed(consul_read_txn(json("{'Results':[]}"), &index, &err), ERR_REPLY, "no result");
    assert_failed(consul_read_txn(json("{}"), NULL, &err), ERR_REPLY, "no result");
    assert_failed(consul_read_txn(json("{'Errors':[{'What':'x, index is stale'}]}"), NULL, &err),
                  ERR_CONFLICT, "changed");
    assert_failed(consul_read_txn(json("{'Errors':[{'What':'Permission denied'}]}"), NULL, &err),
                  ERR_DENIED, "denied");
    assert_failed(consul_read_txn(json("{'Errors':[{'What':'too large'}]}"), NULL, &err), ERR_REPLY,
                  "too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_malformed_reply_is_not_quoted),
        cmocka_unit_test(test_failures_are_told_apart_by_their_words),
        cmocka_unit_test(test_the_raft_config_names_voters_and_leader),
        cmocka_unit_test(test_a_raft_config_that_would_be_miscounted_is_rejected),
        cmocka_unit_test(test_a_shared_host_identifies_nobody),
        cmocka_unit_test(test_health_gives_index_term_and_gossip),
        cmocka_unit_test(test_gossip_keeps_the_servers_of_our_region),
        cmocka_unit_test(test_a_server_leads_only_if_raft_says_so),
        cmocka_unit_test(test_leaving_signals_default_by_role),
        cmocka_unit_test(test_only_a_port_that_is_open_to_peers_is_noted),
        cmocka_unit_test(test_each_backend_knows_the_other),
        cmocka_unit_test(test_a_slot_is_measured_whole_whatever_it_holds),
        cmocka_unit_test(test_nothing_that_a_user_can_store_makes_a_reply_unreadable),
        cmocka_unit_test(test_a_transaction_that_fails_is_not_always_a_conflict),
    };
    return cmocka_run_group_tests(tests, NULL, forget_json);
}
