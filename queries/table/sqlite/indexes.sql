SELECT list.name, info.name, list."unique", 0
FROM pragma_index_list({name}) AS list, pragma_index_info(list.name) AS info
WHERE NOT list.partial
