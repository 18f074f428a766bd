/* Shorthand for building the page's model, whose shape page/model.js declares. */
#pragma once

#include <json-c/json.h>

static inline void json_put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text ?: ""));
}

static inline void json_put_count(json_object *object, const char *key, uint64_t count)
{
	json_object_object_add(object, key, json_object_new_uint64(count));
}

/* These return the new, empty container, which its parent owns. */
static inline json_object *json_put_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array();

	json_object_object_add(object, key, array);
	return array;
}

static inline json_object *json_push_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

static inline json_object *json_push_array(json_object *array, size_t capacity)
{
	json_object *inner = json_object_new_array_ext((int)capacity);

	json_object_array_add(array, inner);
	return inner;
}

static inline void json_push_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text ?: ""));
}

static inline void json_push_count(json_object *array, uint64_t count)
{
	json_object_array_add(array, json_object_new_uint64(count));
}
