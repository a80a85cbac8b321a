// GrowthBook's evaluator with sticky buckets on Redis, behind the barest server that Node has.
const { createServer } = require("node:http");
const { RedisStickyBucketService } = require("@growthbook/growthbook");
const { evaluateFeatures } = require("@growthbook/proxy-eval");
const Redis = require("ioredis");

const [port, redisUrl] = process.argv.slice(2);
const arms = ["a", "b", "c"];
const rule = {
  key: "bench",
  hashAttribute: "id",
  hashVersion: 2,
  variations: arms,
  weights: arms.map(() => 1 / arms.length),
  meta: arms.map((key) => ({ key })),
};
const payload = { features: { bench: { defaultValue: "a", rules: [rule] } } };
const stickyBucketService = new RedisStickyBucketService({ redis: new Redis(redisUrl) });

createServer((request, response) => {
  let body = "";
  request.on("data", (chunk) => (body += chunk));
  request.on("end", async () => {
    const attributes = { id: JSON.parse(body || "{}").user_id };
    const { features } = await evaluateFeatures({ payload, attributes, stickyBucketService });
    response.end(JSON.stringify({ arm: features.bench.defaultValue }));
  });
}).listen(port, "127.0.0.1");
