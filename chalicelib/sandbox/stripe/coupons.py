"""Coupons and promotion codes, and the discounts that they are redeemed for."""

from typing import Any

from chalicelib.sandbox.stripe import parameters
from chalicelib.sandbox.stripe.objects import Objects
from chalicelib.sandbox.stripe.periods import later
from chalicelib.sandbox.stripe.shapes import Object, RefusalError


class Coupons(Objects):
    def add_coupon(self, **fields: Any) -> Object:
        parameters.check_choice("duration", fields.get("duration"), "forever once repeating")
        if ("percent_off" in fields) == ("amount_off" in fields):
            raise parameters.exclusive("amount_off", "percent_off")
        if "amount_off" in fields and "currency" not in fields:
            raise parameters.missing("currency")
        if (fields.get("duration") == "repeating") != ("duration_in_months" in fields):
            message = "`duration_in_months` goes with `duration=repeating`, and with nothing else."
            raise RefusalError(400, message, param="duration_in_months")
        if fields.get("id") in self.objects:
            raise RefusalError(400, "Coupon already exists.", code="resource_already_exists")
        if "percent_off" in fields:
            fields["percent_off"] = _percentage(fields["percent_off"])
        return self._add("coupon", fields)

    def add_promotion_code(self, coupon_id: str, **fields: Any) -> Object:
        self.find("coupon", coupon_id)
        code = f"{self._random.getrandbits(32):08X}"
        promotion = {"type": "coupon", "coupon": coupon_id}
        return self._add("promotion_code", {"code": code, "promotion": promotion} | fields)

    def _discount_for(self, subscription: Object, asked: Object) -> Object:
        """Changes nothing, so that a refusal of one entry leaves the others unredeemed."""
        if len(asked) != 1:
            raise parameters.exclusive("coupon", "discount", "promotion_code")
        if "discount" in asked:
            if asked["discount"] not in subscription["discounts"]:
                message = f"No such discount: '{asked['discount']}'"
                raise RefusalError(400, message, code="resource_missing")
            return self.objects[asked["discount"]]
        code = asked.get("promotion_code") and self.find("promotion_code", asked["promotion_code"])
        coupon = self.find(
            "coupon", code["promotion"]["coupon"] if code else asked.get("coupon", "")
        )
        now = int(self.now())
        if not coupon["valid"] or (coupon["redeem_by"] or now) < now:
            raise RefusalError(400, f"Coupon expired: {coupon['id']}", code="coupon_expired")
        if code and not _redeemable(code, subscription["customer"], now):
            raise RefusalError(400, "This promotion code cannot be redeemed.", param="discounts")
        if coupon["amount_off"] and coupon["currency"] != subscription["currency"]:
            raise RefusalError(400, "The coupon is in another currency.", param="discounts")
        months = coupon["duration_in_months"]
        fields = {
            "source": {"type": "coupon", "coupon": coupon["id"]},
            "promotion_code": code["id"] if code else None,
            "customer": subscription["customer"],
            "subscription": subscription["id"],
            "start": now,
            "end": later(now, "month", months) if months else None,
        }
        return self._new_undated("discount", fields)

    def _redeem(self, discount: Object) -> None:
        if discount["id"] in self.objects:
            return
        used = {discount["source"]["coupon"]: "valid", discount["promotion_code"]: "active"}
        for object_id, usable in used.items():
            if offer := self.objects.get(object_id):
                offer["times_redeemed"] += 1
                offer[usable] = offer["times_redeemed"] != offer["max_redemptions"]
        self._announce("customer.discount.created", self._keep(discount))

    def _apply_discounts(self, discounts: list[Object], lines: list[Object], at: int) -> list[str]:
        """Each that still runs takes its part of what those before it left. Returns their ids."""
        running = [each for each in discounts if each["end"] is None or at < each["end"]]
        left = {line["id"]: line["amount"] for line in lines if line["discountable"]}
        for discount in running:
            coupon = self.objects[discount["source"]["coupon"]]
            to_give = coupon["amount_off"]
            # The plan's own line is the last.
            for line in reversed([line for line in lines if line["id"] in left]):
                owed = max(left[line["id"]], 0)
                off = (
                    round(owed * coupon["percent_off"] / 100)
                    if to_give is None
                    else min(to_give, owed)
                )
                line["discount_amounts"].append({"discount": discount["id"], "amount": off})
                left[line["id"]] -= off
                to_give = to_give and to_give - off
        return [discount["id"] for discount in running]

    def _coupon_of(self, discount: str) -> Object:
        return self.objects[self.objects[discount]["source"]["coupon"]]


def _redeemable(code: Object, customer: str, now: int) -> bool:
    in_time = now <= (code["expires_at"] or now)
    return bool(code["active"] and in_time and code["customer"] in (None, customer))


def _percentage(given: str | float) -> float:
    try:
        if 0 < (percent := float(given)) <= 100:
            return percent
    except ValueError:
        pass
    raise RefusalError(400, "`percent_off` must be over 0, and at most 100.", param="percent_off")
