"""A wholesaler's tables, with few enough values that every query finds rows."""

from support.tables import sample


def required(kind, values):
    return f"{kind} NOT NULL", values


def names(prefix, count):
    return required("text", [f"{prefix} {number}" for number in range(count)])


REGION, NATION, SUPPLIER, CUSTOMER, PART, ORDER = (
    required("int", range(count)) for count in (3, 6, 8, 40, 16, 60)
)
MONEY = required("numeric(12,2)", ["0.99", "12.50", "40.00", "75.25", "310.10", "999.99"])
BALANCE = required("numeric(12,2)", ["-20.00", "0.00", "15.75", "480.00", "2500.50"])
DAY = required(
    "date",
    [
        "2023-06-30",
        "2023-12-31",
        "2024-01-01",
        "2024-02-14",
        "2024-02-29",
        "2024-03-31",
        "2024-04-01",
        "2024-07-20",
        "2024-11-02",
        "2025-01-01",
    ],
)
STATE = required("char(1)", ["C", "O"])

# Each table, with the number of rows that the test fills it to.
SAMPLES = [
    (sample("regions", ("id",), id=REGION, name=required("text", ["north", "south"])), 3),
    (
        sample(
            "nations",
            ("id",),
            id=NATION,
            name=required("char(12)", [f"{name:12}" for name in ("Avalon", "Lyonesse", "Thule")]),
            region=REGION,
        ),
        6,
    ),
    (
        sample(
            "suppliers",
            ("id",),
            id=SUPPLIER,
            name=names("supplier", 6),
            nation=NATION,
            balance=BALANCE,
            remark=("varchar(40)", ["reliable", "is often a day late", "new"]),
        ),
        7,
    ),
    (
        sample(
            "customers",
            ("id",),
            id=CUSTOMER,
            name=names("customer", 30),
            nation=NATION,
            phone=required("text", ["11-204", "12-377", "13-950", "14-018"]),
            balance=BALANCE,
            trade=required("text", ["retail", "catering"]),
        ),
        36,
    ),
    (
        sample(
            "parts",
            ("id",),
            id=PART,
            name=required("text", ["garden table", "garden bench", "table leg", "shelf"]),
            brand=required("text", ["Acme", "Bolt", "Crux"]),
            material=required("varchar(20)", ["oiled oak", "raw oak", "oiled pine"]),
            size=required("int", [1, 2, 3]),
            packing=required("text", ["bag", "crate", "pallet"]),
        ),
        15,
    ),
    (
        sample(
            "offers",
            ("part", "supplier"),
            part=PART,
            supplier=SUPPLIER,
            stock=required("int", range(40)),
            cost=MONEY,
        ),
        80,
    ),
    (
        sample(
            "orders",
            ("id",),
            id=ORDER,
            customer=CUSTOMER,
            state=STATE,
            total=MONEY,
            placed=DAY,
            urgency=required("text", ["now", "soon", "whenever"]),
            remark=("text", ["", "a gift, so wrap it", "ring twice"]),
        ),
        55,
    ),
    (
        sample(
            "lines",
            ("order_id", "number"),
            order_id=ORDER,
            number=required("int", range(7)),
            part=PART,
            supplier=SUPPLIER,
            units=required("numeric(12,2)", [f"{units}.00" for units in range(1, 31)]),
            amount=MONEY,
            rebate=required("numeric(12,2)", ["0.00", "0.02", "0.05", "0.10"]),
            tax=required("numeric(12,2)", ["0.00", "0.07"]),
            returned=required("char(1)", ["Y", "N"]),
            state=STATE,
            shipped=DAY,
            promised=DAY,
            arrived=DAY,
            carrier=required("text", ["barge", "bike", "van"]),
        ),
        240,
    ),
]
