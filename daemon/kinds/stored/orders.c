#include "kinds/stored/orders.h"

#include "kinds/stored/stored_plan.h"
#include "kinds/stored/trigger.h"

int orders_carry_out(Order *order, void *runtime) {
    switch (order->type) {
    case ORDER_ARM:
        return armed_trigger_start(runtime, order);
    case ORDER_SET_OUTPUT:
        armed_trigger_set_output(runtime, order);
        return 0;
    case ORDER_RUN_PLAN:
        return stored_plan_start(runtime, order);
    case ORDER_DISARM:
        armed_trigger_stop(runtime, order->job);
        break;
    case ORDER_CANCEL_PLAN:
        stored_plan_cancel(runtime, order->job);
        break;
    }
    order_free(order);
    return 0;
}
