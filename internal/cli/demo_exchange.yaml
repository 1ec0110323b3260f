description: Exchange the jacket of the first order for the warmest one on sale.
steps:
  sign_in:
    call: shop_sign_in
    with: {scopes: ["orders:read", "orders:write"]}
  orders:
    call: shop_get_orders
    needs: sign_in
  products:
    call: shop_get_products
    needs: sign_in
  exchange:
    call: shop_post_orders_order_id_exchanges
    with:
      order_id: ${{ steps.orders.output.orders[0].order_id }}
      json:
        item_id: ${{ steps.orders.output.orders[0].items[0].item_id }}
        replacement_sku: ${{ steps.products.output.products.sortBy(p, p.comfort_celsius)[0].sku }}
