"""A browser tab on the site."""

from harness.servers import eventually

PATIENT, HASTY = 20_000, 60  # milliseconds


class Tab:
    def __init__(self, page, network):
        self.page, self.network = page, network

    def open(self, query="", host="localhost", script="/client.js", **options):
        self.page.goto(f"http://{host}:{self.network.server_port}/{query}")
        self.run(
            "async ([url, given]) => { banditd = (await import(url)).createClient(given) }",
            [script, {"url": self.network.url, "timeout": PATIENT, **options}],
        )
        return self

    def another(self):
        return Tab(self.page.context.new_page(), self.network)

    def run(self, script, *arguments):
        return self.page.evaluate(script, *arguments)

    def assign(self, name="button", **options):
        return self.run("([n, given]) => banditd.assign(n, 'fallback', given)", [name, options])

    def sees(self, name="button"):
        answer = self.assign(name)
        return answer["arm"], answer["status"]

    def buy(self, value, **options):
        return self.run("given => banditd.reward('revenue', given)", {"value": value, **options})

    def buy_and_leave(self, value, **options):
        click = (
            "given => { document.links[0].onclick = () => void banditd.reward('revenue', given) }"
        )
        self.run(click, {"value": value, **options})
        with self.page.expect_navigation():
            self.run("document.links[0].click()")

    def login(self, account):
        self.run("account => banditd.login(account)", account)

    def flush(self):
        eventually(lambda: self.run("banditd.flush()"))

    def cookie(self, name="banditd_id"):
        return next((c["value"] for c in self.page.context.cookies() if c["name"] == name), None)
