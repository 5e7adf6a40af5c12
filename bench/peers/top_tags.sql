-- The top 10 tags of a whole file. Only `text` is read, and the regular expression has no capture
-- group and the `#` is cut off last, which is the cheapest of the forms tried.
SELECT tag[2:] AS tag, count
FROM (
    SELECT lower(found) AS tag, count(*) AS count
    FROM (
        SELECT unnest(regexp_extract_all(text, '#[\pL\pM\pN_]+')) AS found
        FROM read_json(getenv('INPUT'), format = 'newline_delimited', columns = {text: 'VARCHAR'})
    )
    GROUP BY 1
    ORDER BY count DESC, tag
    LIMIT 10
)
ORDER BY count DESC, tag;
