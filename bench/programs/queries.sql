CREATE TABLE t AS
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 600000)
  SELECT i, (i * 7919) % 100003 AS k, printf('%x', i * 2654435761) AS s FROM n;
CREATE INDEX by_k ON t(k);
CREATE INDEX by_s ON t(s);
SELECT count(*) FROM t a JOIN t b ON a.k = b.k WHERE a.s LIKE '%a%';
SELECT count(*) FROM (SELECT substr(s, 1, 4), group_concat(k) FROM t GROUP BY 1);
