#include "engine/order.h"

Order *order_new(OrderType type, uint64_t job) {
    bool has_details = type != ORDER_DISARM && type != ORDER_CANCEL_PLAN;

    Order *order = calloc(1, sizeof(*order) + (has_details ? sizeof(OrderDetails) : 0));
    if (!order)
        return NULL;
    order->type = type;
    order->job = job;
    if (has_details)
        order->details = (OrderDetails *)(order + 1);
    return order;
}

void order_free(Order *order) {
    if (order && order->details) {
        arena_free(&order->details->arena);
        buffer_free(&order->details->steps);
        buffer_free(&order->details->seen);
    }
    free(order);
}

void order_send(Engine *engine, Order *order) {
    list_append(&engine->orders, &order->task.link);
    engine_wake(engine);
}

void order_return_report(Engine *engine, PlanReport *report) {
    list_append(&engine->orders, &report->request.done.link);
    engine_wake(engine);
}
