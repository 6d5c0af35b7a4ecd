// The running balance of each account, in value state.

#include <weir.h>

WEIR_ROW(Txn, (int64_t, amount));
WEIR_ROW(Update, (weir_text, account), (int64_t, balance));

WEIR_VALUE(balance, int64_t);
WEIR_OUTPUT(balances, Update);

static void process(Txn txn) {
    int64_t balance = 0;
    balance_get(&balance);
    balance += txn.amount;
    balance_set(balance);
    balances_emit((Update){.account = weir_key(), .balance = balance});
}

WEIR_INPUT(txns, Txn, process);
